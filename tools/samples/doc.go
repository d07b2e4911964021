// Package samples tests that every Go block in README.md and docs compiles.
//
// A block that is a whole program is built. Any other must stand in one of the repository's Go
// files, such as an Example, as the same consecutive lines but for spacing and blank lines.
//
// The last release's blocks and Example functions, which come from git, must compile against today's
// code too. The head of CHANGELOG.md names that commit.
package samples
