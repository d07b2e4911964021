# "make test" needs only Go and make. .ci/run installs what the other targets need, and runs them.
# Set HEED_VECTORS to a folder of conformance cases to use it in place of testdata.

# GoMLX needs a newer Go than heed does, and the tests through it download models. So that module has targets of its own.
HOSTS := ./bench/hosts
HOSTS_GO := go1.27.3
MODULES := $(filter-out $(HOSTS),$(patsubst %/go.mod,%,$(sort $(shell find . -name go.mod -not -path '*/.*' -not -path '*/testdata/*'))))
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64 linux/386 linux/riscv64 js/wasm

# The files whose tests run on each instruction set. In models, the other files test nothing that depends on it.
ISA_FILES = $(shell grep -lE 'testkit\.(Each(Base)?ISA|Digests)' $$(go list -f '{{.Dir}}/*_test.go' ./... | sed "s|^$$(go list -m -f '{{.Dir}}')|.|") 2>/dev/null)
ISA_PACKAGES = ./internal/isa $(sort $(dir $(ISA_FILES)))
ISA_MODEL_TESTS = ^($(shell sed -nE 's/^func ((Test|Fuzz)[[:alnum:]_]*).*/\1/p' $(filter ./models/%,$(ISA_FILES)) | paste -sd '|' -))$$

# The packages that can reach a kernel, and those that only hold tests of kernels.
KERNEL_USERS = $(shell go list -f '{{.ImportPath}} {{join .Deps " "}}' ./... | awk '/heed\/internal\/(isa|testing)/ { print $$1 }')

# Tokenizers run no kernel, and their real vocabulary is slow to load on an emulator. The two tests of
# whole models' training take minutes there, and training's digests already hold it to the same bits.
SKIP = Conformance/tokenizers|TestEachSystemLearns|TestGradientsAgreeWithFiniteDifferences
EMULATED_TEST = CGO_ENABLED=0 GOOS=linux go test -short -timeout 30m -skip '$(SKIP)'

# For "make test-published": a regular expression, and "." for all that models/testdata/published lists.
PUBLISHED = all-MiniLM|ms-marco|sst-2|SmolLM2|t5-small|whisper-tiny|squad

# For "make compare". With no WORKLOADS, it takes all.
ROUNDS = 3
THREADS = 1 2
REDRAW = go -C bench/peers run ./cmd/compare -page ../../docs/performance.md -chart ../../docs/ratios.svg '$(CURDIR)'/.cache/times/*.tsv
export PEERS_ENV ?= $(CURDIR)/.cache/peers

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard '$(1)'))
in_each_module = @set -e; for module in $(MODULES); do echo "$$module: $(1)"; (cd $$module && $(1)); done

.PHONY: help test test-published test-hosts check-hosts test-race test-purego test-emulated test-arm64 test-cases test-old-x86 test-avx512 lint lint-go lint-modules lint-shell lint-python lint-c compare compare-models vet tidy cross generate model

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1: /p' Makefile

test: ## test every module
	$(call in_each_module,go test ./...)

test-published: ## download the published models that match PUBLISHED, and check them against stored answers
	HEED_PUBLISHED='$(PUBLISHED)' go test -count 1 -timeout 30m -run Published ./models

test-hosts: ## test the GoMLX backend through GoMLX, onnx-gomlx and go-huggingface; downloads a newer Go and three models
	GOTOOLCHAIN=$(HOSTS_GO) go -C $(HOSTS) test -count 1 .
	GOTOOLCHAIN=$(HOSTS_GO) go -C $(HOSTS) run ./recipe

check-hosts: ## vet, tidy and lint for that module (needs a golangci-lint that was built with its Go)
	GOTOOLCHAIN=$(HOSTS_GO) $(MAKE) vet tidy lint-modules MODULES=$(HOSTS)

test-race: ## test under the race detector (needs a C compiler)
	go test -race -short ./...

test-purego: ## test a build without assembly
	HEED_EXPECT_ISA=portable go test -tags purego -short $(KERNEL_USERS)

test-emulated: test-arm64 test-old-x86 ## test NEON, and dispatch on older x86 processors (needs qemu-user)

# Cortex-A72 lacks the features of the tiers, which replace only the quantised kernels.
test-arm64:
	GOARCH=arm64 HEED_ISA=neon HEED_EXPECT_ISA=neon $(EMULATED_TEST) -exec 'qemu-aarch64 -cpu cortex-a72' $(filter-out ./models/%,$(ISA_PACKAGES))
	GOARCH=arm64 HEED_ISA=neon $(EMULATED_TEST) -exec 'qemu-aarch64 -cpu cortex-a72' -run '$(ISA_MODEL_TESTS)' $(filter ./models/%,$(ISA_PACKAGES))
	GOARCH=arm64 HEED_ISA=neondot HEED_EXPECT_ISA=neondot $(EMULATED_TEST) -exec 'qemu-aarch64 -cpu neoverse-n1' \
		-run 'ExpectedISA|Quantized' ./internal/isa ./kernels
	GOARCH=arm64 HEED_ISA=neoni8mm HEED_EXPECT_ISA=neoni8mm $(EMULATED_TEST) -exec 'qemu-aarch64 -cpu max' \
		-run 'ExpectedISA|Quantized' ./internal/isa ./kernels

test-cases: ## run only the cases of HEED_VECTORS here, and on Arm with no tier and with all (needs qemu-user)
	go test -run Conformance ./internal/testing/conformance
	set -e; for pair in cortex-a72/neon max/neoni8mm; do GOARCH=arm64 HEED_EXPECT_ISA=$${pair#*/} $(EMULATED_TEST) \
		-exec "qemu-aarch64 -cpu $${pair%/*}" -run 'ExpectedISA|Conformance' ./internal/isa ./internal/testing/conformance; done

# QEMU 7.2 reads the lanes that VMASKMOVPS leaves out, which faults beside an unmapped page where
# no processor does. So Haswell runs only the tests whose memory has no such page beside it.
test-old-x86:
	GOARCH=amd64 HEED_EXPECT_ISA=avx2 $(EMULATED_TEST) -exec 'qemu-x86_64 -cpu Haswell,check=off' \
		-run 'ExpectedISA|Conformance' ./internal/isa ./internal/testing/conformance
	GOARCH=amd64 HEED_EXPECT_ISA=portable $(EMULATED_TEST) -exec 'qemu-x86_64 -cpu Nehalem,check=off' \
		-run 'ExpectedISA|Conformance' ./internal/isa ./internal/testing/conformance

# Bochs 2.7 rounds the ties of VCVTPS2PH away from zero, also in AVX2 code that passes on hardware.
test-avx512: SKIP := $(SKIP)|TestFloat16Digests|ConvertEveryValue/avx512/^float16
test-avx512: ## test AVX-512 on a machine without it (needs scripts/install-avx512vm); RUN chooses the tests
	go -C tools build -o ../.cache/avx512vm ./avx512vm
	HEED_ISA=avx512 HEED_EXPECT_ISA=avx512 $(EMULATED_TEST) -run '$(RUN)' -exec "'$(CURDIR)/.cache/avx512vm'" $(ISA_PACKAGES)

lint: lint-go lint-shell lint-python lint-c ## lint everything (needs golangci-lint, shellcheck, ruff, mypy, cc and cppcheck)

lint-go: lint-modules
	scripts/check-import-rules

lint-modules:
	$(call in_each_module,'$(CURDIR)'/scripts/lint-module)

lint-shell:
	shellcheck $$(git grep -IlE --untracked '^#!.*\b(ba)?sh$$')

# Each folder is a set of scripts that import one another. The libraries that they drive are not installed here.
lint-python:
	ruff check --no-cache $(call sources,*.py) && ruff format --no-cache --check $(call sources,*.py)
	set -e; for folder in $(sort $(dir $(call sources,*.py))); do \
		mypy --cache-dir .cache/mypy --strict --ignore-missing-imports --untyped-calls-exclude transformers $$folder*.py; done

lint-c:
	bench/native/setup --headers
	set -e; for processor in haswell cooperlake; do $(CC) -fsyntax-only -Wall -Wextra -Werror -march=$$processor -fopenmp \
		-isystem '$(PEERS_ENV)/ggml-headers/include' $(call sources,*.c); done
	cppcheck --quiet --error-exitcode=1 --enable=warning,style,performance,portability $(call sources,*.c)

compare: ## time heed against the native peers, and redraw the table and the chart; takes ROUNDS, THREADS and WORKLOADS
	bench/native/setup
	go build -o .cache/heed ./cmd/heed
	bench/native/run alternate --heed .cache/heed --out .cache/times --rounds $(ROUNDS) $(THREADS:%=--threads %) $(WORKLOADS)
	$(REDRAW)

compare-models: ## the same for whole models
	bench/native/setup
	go build -o .cache/heed ./cmd/heed
	bench/native/run decoders --heed .cache/heed --out .cache/times --models .cache/llamas --rounds $(ROUNDS) $(THREADS:%=--threads %)
	set -e; for script in embeddings seq2seq training; do '$(PEERS_ENV)'/python/bin/python bench/models/$$script.py --out .cache/times --rounds $(ROUNDS) --threads $(THREADS); done
	$(REDRAW)
	'$(PEERS_ENV)'/python/bin/python bench/models/hosts.py --rounds $(ROUNDS) --threads $(THREADS)

vet: ## build and vet every module for amd64 and arm64
	$(call in_each_module,export GOARCH=amd64 && go build -o /dev/null ./... && go vet ./...)
	$(call in_each_module,export GOARCH=arm64 && go build -o /dev/null ./... && go vet ./...)

tidy: ## check that every go.mod is tidy
	$(call in_each_module,go mod tidy -diff)

cross: ## build for every supported platform
	@set -e; for platform in $(PLATFORMS); do echo "build for $$platform"; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./...; done

generate: ## rebuild asm/ from gen/, and the GoMLX backend's forwarders
	go generate ./asm
	go -C backend/gomlx generate ./...

model: ## model how busy the inner loops keep the multiply-add pipes, and each quantised tier (needs llvm-19)
	go -C gen run ./cmd/pipes ..
