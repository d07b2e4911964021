// Package gonumbackend times gonum on its own routines and on heed's. It has only benchmarks.
package gonumbackend
