package calendar

import "testing"

func TestIsLeap(t *testing.T) {
	for year, want := range map[int]bool{1900: false, 2000: true, 2023: false, 2024: true} {
		if got := IsLeap(year); got != want {
			t.Errorf("IsLeap(%d) = %t, want %t", year, got, want)
		}
	}
}
