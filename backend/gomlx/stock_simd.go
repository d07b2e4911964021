//go:build goexperiment.simd && go1.27

package gomlx

import "golang.org/x/sys/cpu"

// stockHasSIMD is set in the builds in which the stock backend has vector code of its own.
const stockHasSIMD = true

// stockKeepsBFloat16 is set where the stock backend multiplies bfloat16 as such, at twice the rate of
// float32. heed leaves that instruction alone, since it would not give the same bits everywhere.
var stockKeepsBFloat16 = cpu.X86.HasAVX512BF16
