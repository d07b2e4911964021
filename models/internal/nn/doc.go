// Package nn holds what the models share: each [Part], the [Stack] that is made of them, the heads,
// and the [Pass] that runs them.
//
// # Conventions of the model packages
//
//   - A Model never changes, and is safe for concurrent use. What carries over from call to call,
//     such as a cache, is a type of its own that serves one goroutine at a time.
//   - Token ids are []int. They are checked before any work, and an error names the one at fault.
//     Ids past the model's positions are an error, and are never cut.
//   - Results are tensor.Matrix[float32], with a row for each token, or plain slices. They belong to
//     the caller, unless a method says how long they last.
//   - The last argument of whatever computes is a struct of options, whose zero value is the usual case.
//   - Load's errors begin with the folder and the others with the package's name; a cancelled call's
//     wraps the context's.
//
// A Pass keeps the first error and skips every step after it, so [Stack.Forward] needs no checks.
// With a [Tape], the same steps also record their backward pass.
package nn
