version: "2"
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard: # imports run one way; scripts/check-import-rules shows that each rule fires
      rules:
        models:
          files: ["${base-path}/models/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/heed/heed/models
            - github.com/heed/heed/kernels$
            - github.com/heed/heed/softmax$
            - github.com/heed/heed/rope$
            - github.com/heed/heed/swa$
            - github.com/heed/heed/paged$
            - github.com/heed/heed/pool$
            - github.com/heed/heed/tensor$
            - github.com/heed/heed/internal/rows$
            - github.com/heed/heed/internal/safetensors$
          deny:
            - pkg: github.com/heed/heed/
              desc: models use only the public kernel packages and their own
        kernel-packages: # they check arguments, and leave workers to the drivers
          files: ["${base-path}/{kernels,softmax,rope,swa,paged,pool,tensor}/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/heed/heed/kernels$
            - github.com/heed/heed/softmax$
            - github.com/heed/heed/rope$
            - github.com/heed/heed/swa$
            - github.com/heed/heed/paged$
            - github.com/heed/heed/pool$
            - github.com/heed/heed/tensor$
            - github.com/heed/heed/internal/
          deny:
            - pkg: github.com/heed/heed/internal/testing
              desc: it lies on top of the kernel packages
            - pkg: github.com/heed/heed/internal/parallel
              desc: cutting work into tasks belongs in internal/driver
        under-the-kernel-packages:
          files: ["${base-path}/{asm,internal}/**", "!${base-path}/internal/{testing,rows}/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/klauspost/cpuid/v2
            - golang.org/x/sys
            - github.com/heed/heed/asm
            - github.com/heed/heed/internal/
            - github.com/heed/heed/tensor$ # views are below everything
          deny:
            - pkg: github.com/heed/heed/internal/testing
              desc: it lies on top of the kernel packages
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
