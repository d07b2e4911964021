// Package gorgonia tests the gonum backend under Gorgonia's tensor. It is a module of its own, so
// that the backend's users do not depend on Gorgonia.
package gorgonia
