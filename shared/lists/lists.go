// Package lists has what the standard slices package lacks. No result is nil,
// so that JSON has [] for an empty one.
package lists

// Map converts each item of a list.
func Map[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
