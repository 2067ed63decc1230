package wire

// The methods of the mask binding.
const (
	MethodMaskMargin  = "mask.margin"
	MethodMaskExcerpt = "mask.excerpt"
)
