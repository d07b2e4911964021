//go:build !linux || !amd64

package main

import "log"

func main() {
	log.Fatal("avx512vm runs only on linux/amd64")
}
