module github.com/heed/heed/backend/gonum

go 1.26.0

require (
	github.com/heed/heed v0.0.0-20261231172043-721eb6d2c46b
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/heed/heed => ../..
