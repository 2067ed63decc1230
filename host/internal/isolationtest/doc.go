// Package isolationtest tests sub-agents' isolation from end to end, with real plugins and real git.
package isolationtest
