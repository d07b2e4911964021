// Package paged is a key/value cache for many sequences, which draw pages from one [Pool].
//
// A token's output has the same bits however its text was cut: whole, in chunks, token by token,
// after a fork, or beside any other sequences.
//
// Any number of goroutines may use a Pool at once, but each [Sequence] only one at a time.
// A fork is a sequence of its own.
package paged
