// Package models holds the benchmarks that put a figure beside each paper's claim. They run on random
// checkpoints that they write themselves. docs/performance.md has the commands, and says how the set-ups
// differ from the papers'.
package models
