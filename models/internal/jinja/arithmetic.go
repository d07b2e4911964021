package jinja

import (
	"math"
	"math/big"
	"slices"
)

// arithmetic applies one of + - * / // % and **.
func (r *run) arithmetic(op string, a, b Value) Value {
	m, mOK := asInteger(a)
	n, nOK := asInteger(b)
	x, xOK := asFloat(a)
	y, yOK := asFloat(b)
	switch {
	case xOK && yOK && (y == 0 && (op == "/" || op == "//" || op == "%") || op == "**" && x == 0 && y < 0):
		fail("division by zero")
	case mOK && nOK && op != "/" && (op != "**" || n >= 0):
		return r.integerArithmetic(op, m, n)
	case xOK && yOK:
		r.step(max(0, math.Ilogb(max(math.Abs(x/y), 1))) % 2048) // a remainder takes a step for each bit of the quotient
		return floatArithmetic(op, x, y)
	case op == "%" && is[Text](a):
		return r.percentFormat(text(a), b)
	case op == "*" && mOK:
		return r.arithmetic(op, b, a)
	case op == "*" && nOK && is[Text](a):
		return r.repeat(text(a), integer(b))
	case op == "*" && nOK && is[*List](a):
		l, times := a.(*List), max(integer(b), 0)
		r.allocate(times, len(l.Items)*valueBytes)
		return r.list(l.kind, slices.Repeat(l.Items, times)...)
	case op == "+" && is[Text](a) && is[Text](b):
		left, right := text(a), text(b)
		if !left.markup && !right.markup {
			return r.concat(left, right)
		}
		sum := r.concat(r.escapeHTML(left), r.escapeHTML(right))
		sum.markup = true
		return sum
	case op == "+" && is[*List](a) && is[*List](b) && a.(*List).kind == b.(*List).kind:
		return r.list(a.(*List).kind, slices.Concat(a.(*List).Items, b.(*List).Items)...)
	}
	fail("cannot apply %s to %s and %s", op, describe(a), describe(b))
	return nil
}

func (r *run) integerArithmetic(op string, a, b int64) int64 {
	var exact big.Int
	switch op {
	case "+":
		if sum := a + b; (sum > a) == (b > 0) {
			return sum
		}
	case "-":
		if difference := a - b; (difference < a) == (b > 0) {
			return difference
		}
	case "*":
		if exact.Mul(big.NewInt(a), big.NewInt(b)).IsInt64() {
			return exact.Int64()
		}
	case "**":
		if r.step(16); (b < 64 || -1 <= a && a <= 1) && exact.Exp(big.NewInt(a), big.NewInt(b), nil).IsInt64() {
			return exact.Int64()
		}
	default: // Python rounds a quotient down, so a remainder has the divisor's sign
		quotient, remainder := a/b, a%b
		if remainder != 0 && (remainder < 0) != (b < 0) {
			quotient, remainder = quotient-1, remainder+b
		}
		if op == "%" {
			return remainder
		} else if a != math.MinInt64 || b != -1 {
			return quotient
		}
	}
	fail("%w: %d %s %d needs more than 64 bits", ErrLimit, a, op, b)
	return 0
}

func floatArithmetic(op string, x, y float64) float64 {
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		return math.Pow(x, y)
	}
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
	}
	if op == "%" {
		return math.Copysign(remainder, y)
	}
	return math.Round((x - remainder) / y)
}

// relate applies a comparison, or "in".
func (r *run) relate(op string, a, b Value) bool {
	switch op {
	case "==", "!=":
		return r.equal(a, b) == (op == "==")
	case "in", "not in":
		return r.contains(b, a) == (op == "in")
	}
	order := r.compare(a, b)
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2
}
