module github.com/heed/heed

go 1.26.0

require (
	github.com/KimMachineGun/automemlimit v1.0.2
	github.com/clipperhouse/uax29/v2 v2.7.0
	github.com/dlclark/regexp2 v1.12.0
	github.com/gofrs/flock v0.13.0
	github.com/klauspost/cpuid/v2 v2.4.2
	github.com/ncruces/go-strftime v0.1.9
	github.com/schollz/progressbar/v3 v3.19.0
	github.com/tidwall/gjson v1.21.3
	github.com/tphakala/go-wav v1.1.1
	golang.org/x/sys v0.51.0
	golang.org/x/text v0.34.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/mitchellh/colorstring v0.0.0-20190213212951-d06e56a500db // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/rivo/uniseg v0.4.7 // indirect
	github.com/tidwall/match v1.2.0 // indirect
	github.com/tidwall/pretty v1.3.1 // indirect
	golang.org/x/term v0.28.0 // indirect
)
