module github.com/heed/heed/gen

go 1.26.0

replace github.com/heed/heed => ../

require (
	github.com/mmcloughlin/avo v0.6.0
	github.com/heed/heed v0.0.0-20261231172043-721eb6d2c46b
	golang.org/x/arch v0.34.0
)

require (
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/tools v0.54.0 // indirect
)
