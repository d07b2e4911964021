package parallel

import "sync/atomic"

// spares recycles values without a lock. Unlike a sync.Pool, it survives garbage collection.
// Its size bounds the memory that a burst of concurrent calls leaves behind.
type spares[T any] [256]atomic.Pointer[T]

// take returns nil if there is none.
func (s *spares[T]) take() *T {
	for i := range s {
		if value := s[i].Load(); value != nil && s[i].CompareAndSwap(value, nil) {
			return value
		}
	}
	return nil
}

func (s *spares[T]) give(value *T) {
	for i := range s {
		if s[i].Load() == nil && s[i].CompareAndSwap(nil, value) {
			return
		}
	}
}
