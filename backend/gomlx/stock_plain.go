//go:build !goexperiment.simd || !go1.27

package gomlx

const stockHasSIMD, stockKeepsBFloat16 = false, false
