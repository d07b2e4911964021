module github.com/heed/heed/backend/gonum

go 1.24.0

require (
	github.com/heed/heed v0.0.0-20261229212905-add5947b0512
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	golang.org/x/sys v0.41.0 // indirect
)

replace github.com/heed/heed => ../..
