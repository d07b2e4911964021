package gorgonia_test

import (
	"fmt"
	"reflect"
	"testing"

	"gorgonia.org/tensor"

	"github.com/heed/heed/backend/gonum"
	"github.com/heed/heed/internal/testing/testkit"
)

func Example() {
	defer tensor.Use(tensor.WhichBLAS())
	tensor.Use(gonum.Implementation{})

	a := tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float64{1, 2, 3, 4}))
	square, err := a.MatMul(a)
	fmt.Println(square.Data(), err)
	// Output: [7 10 15 22] <nil>
}

// integers returns numbers so small that no sum of their products is rounded.
func integers[T float32 | float64](rows, cols int) *tensor.Dense {
	data := make([]T, rows*cols)
	for i := range data {
		data[i] = T(i*i%11 - 5)
	}
	return tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(data))
}

func TestProductsRunOnHeed(t *testing.T) {
	for kernel, matrix := range map[string]func(rows, cols int) *tensor.Dense{
		"MultiplyPanels": integers[float32], "MultiplyPanels64": integers[float64],
	} {
		t.Run(kernel, func(t *testing.T) {
			a, b := matrix(70, 300), matrix(90, 300)
			testkit.Must(t, b.T())
			want, err := a.MatMul(b)
			testkit.Must(t, err)

			defer tensor.Use(tensor.WhichBLAS())
			tensor.Use(gonum.Implementation{Threads: 1})
			testkit.OneThread(t, kernel, func() {
				got, err := a.MatMul(b)
				testkit.Must(t, err)
				if !reflect.DeepEqual(got.Data(), want.Data()) {
					t.Error("the product differs from gonum's")
				}
			})
		})
	}
}
