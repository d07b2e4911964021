//go:build !unix

package testkit

import "testing"

// Guarded returns n zero elements. Only on Unix do unmapped pages surround them.
func Guarded[T any](_ testing.TB, n int, _ bool) []T { return make([]T, n) }
