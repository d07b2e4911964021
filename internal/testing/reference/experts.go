package reference

import "math"

// Gate joins the halves of both: by the named activation or, with a limit, as gpt-oss does.
func Gate(both []float64, activation string, limit float64) []float64 {
	out := Activate(activation, both[:len(both)/2])
	for i, v := range both[len(out):] {
		if g := min(both[i], limit); limit > 0 {
			out[i] = g / (1 + math.Exp(-1.702*g)) * (max(min(v, limit), -limit) + 1)
		} else {
			out[i] *= v
		}
	}
	return out
}
