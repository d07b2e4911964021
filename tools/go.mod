module github.com/heed/heed/tools

go 1.26.0

require golang.org/x/sys v0.41.0
