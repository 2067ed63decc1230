package schema

// ExceedsValues reports whether the JSON text data holds more than limit values, at all levels. Keys do not
// count. It allocates nothing, and does not check the syntax. The count tells what data would cost to decode,
// which its size does not: a value of two bytes may take hundreds once decoded.
func ExceedsValues(data []byte, limit int) bool {
	return len(data) > limit && CountValues(data, limit) > limit
}

// CountValues returns the number of values in data, as [ExceedsValues] counts them. It stops once that is over limit.
func CountValues(data []byte, limit int) int {
	values := 1
	opened := false // opened is true if the last byte other than a space began an array or object.
	for i := 0; i < len(data) && values <= limit; i++ {
		c := data[i]
		if c <= ' ' {
			continue
		}
		if c == ',' || opened && c != ']' && c != '}' {
			values++
		}
		opened = c == '[' || c == '{'
		if c != '"' {
			continue
		}
		for i++; i < len(data) && data[i] != '"'; i++ {
			if data[i] == '\\' {
				i++
			}
		}
	}
	return values
}
