// Package accuracy holds the test that measures each kernel's error, beside that of a plain float32
// loop. It has no code of its own.
package accuracy
