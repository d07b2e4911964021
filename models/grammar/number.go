package grammar

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	wholeDigits = 18 // of a number without a bound, so that an int64 holds it
	decimals    = 8  // of a number with a bound, unless the bound needs more
)

var (
	digit      = span('0', '9')
	anyInteger = shared(either(literal("0"), sequence(optional(literal("-")), span('1', '9'), repeat(digit, 0, wholeDigits-1))))
	anyNumber  = shared(sequence(either(anyInteger, literal("-0")), optional(sequence(literal("."), repeat(digit, 1, 17))),
		optional(sequence(either(literal("e"), literal("E")), optional(either(literal("+"), literal("-"))), repeat(digit, 1, 2)))))
)

var numberKeywords = []string{"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"}

// exact returns the decimal number that a keyword has, and its number of decimals.
func exact(value gjson.Result) (x *big.Rat, places int, err error) {
	if _, err := strconv.ParseFloat(value.Raw, 64); err != nil || len(value.Raw) > 400 {
		return nil, 0, errors.New("must be a number that a float64 holds")
	}
	text := value.Raw
	if strings.ContainsAny(text, "eE") {
		text = strconv.FormatFloat(value.Num, 'f', -1, 64)
	}
	x, _ = new(big.Rat).SetString(text)
	places, _ = x.FloatPrec()
	return x, places, nil
}

func power(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// number counts in units of the last decimal, so that bounds and steps are integers.
func (c *compiler) number(s schema, integer bool) (*node, error) {
	given, places, digits := map[string]*big.Rat{}, decimals, wholeDigits
	for _, key := range numberKeywords {
		if !s[key].Exists() {
			continue
		}
		x, own, err := exact(s[key])
		if err != nil {
			return nil, fmt.Errorf("%s %w", key, err)
		}
		given[key], places, digits = x, max(places, own+2), max(digits, len(x.FloatString(0))+1)
	}
	switch {
	case len(given) == 0 && integer:
		return anyInteger, nil
	case len(given) == 0:
		return anyNumber, nil
	}
	step := int64(1)
	if integer {
		places = 0
	}
	if multiple := given["multipleOf"]; multiple != nil {
		if !integer {
			places, _ = multiple.FloatPrec()
		}
		units := new(big.Rat).Mul(multiple, new(big.Rat).SetInt(power(places))).Num()
		if step = units.Int64(); units.Sign() <= 0 || units.BitLen() > 50 {
			return nil, errors.New("multipleOf must be above 0, and have at most 15 digits")
		}
	}
	low, high := limit(given, "minimum", "exclusiveMinimum", -1, places), limit(given, "maximum", "exclusiveMaximum", 1, places)
	if far := new(big.Int).Sub(power(places+wholeDigits), big.NewInt(1)); low == nil || high == nil {
		if low != nil && low.CmpAbs(far) > 0 && low.Sign() > 0 || high != nil && high.CmpAbs(far) > 0 && high.Sign() < 0 {
			far = power(places + digits)
		}
		if low == nil {
			low = new(big.Int).Neg(far)
		}
		if high == nil {
			high = far
		}
	}
	positive, err := c.magnitudes(larger(low, 0), high, places, step)
	if err != nil {
		return nil, err
	}
	negative, err := c.magnitudes(larger(new(big.Int).Neg(high), 1), new(big.Int).Neg(low), places, step)
	return either(positive, sequence(literal("-"), negative)), err
}

func larger(x *big.Int, y int64) *big.Int {
	if x.Cmp(big.NewInt(y)) < 0 {
		return big.NewInt(y)
	}
	return x
}

// limit returns the last number of units that two keywords allow on one side, or nil.
func limit(given map[string]*big.Rat, inclusive, exclusive string, side int64, places int) (last *big.Int) {
	for _, key := range []string{inclusive, exclusive} {
		if given[key] == nil {
			continue
		}
		x := new(big.Rat).Mul(given[key], new(big.Rat).SetInt(new(big.Int).Mul(power(places), big.NewInt(side))))
		floor := new(big.Int).Div(x.Num(), x.Denom())
		if key == exclusive && x.IsInt() {
			floor.Sub(floor, big.NewInt(1))
		}
		if last == nil || floor.Cmp(last) < 0 {
			last = floor
		}
	}
	if last != nil {
		last.Mul(last, big.NewInt(side))
	}
	return last
}

// A numeral is a number partly written.
type numeral struct {
	left      int   // digits
	low, high bool  // those so far are the bound's
	rest      int64 // of those so far, divided by the step
	begun     bool  // a digit has been written
}

// magnitudes returns the multiples of step from low to high, which count in units of the last of so many decimals.
// Each is read as if zeros before and after it made it as long as high.
func (c *compiler) magnitudes(low, high *big.Int, places int, step int64) (*node, error) {
	if low.Cmp(high) > 0 {
		return either(), nil
	}
	width := max(len(high.String()), places+1)
	lows, highs := fmt.Sprintf("%0*d", width, low), fmt.Sprintf("%0*d", width, high)
	after := func(at numeral, d byte) (numeral, bool) {
		l, h := lows[width-at.left], highs[width-at.left]
		return numeral{at.left - 1, at.low && d == l, at.high && d == h, (at.rest*10 + int64(d-'0')) % step, true},
			(!at.low || d >= l) && (!at.high || d <= h)
	}
	mayEnd := func(at numeral) bool {
		ok := true
		for ok && at.left > 0 {
			at, ok = after(at, '0')
		}
		return ok && at.rest == 0
	}
	return unfold(&c.budget, numeral{left: width, low: true, high: true}, func(at numeral, to func(numeral) *node) (choices []*node) {
		if at.left <= places && mayEnd(at) {
			choices = append(choices, sequence())
		}
		for d := byte('0'); d <= '9' && at.left > 0; d++ {
			next, ok := after(at, d)
			switch {
			case !ok:
			case d == '0' && !at.begun && at.left > places+1:
				next.begun = false
				choices = append(choices, to(next))
			case at.left == places:
				choices = append(choices, sequence(singleBytes['.'], singleBytes[d], to(next)))
			default:
				choices = append(choices, sequence(singleBytes[d], to(next)))
			}
		}
		return choices
	})
}
