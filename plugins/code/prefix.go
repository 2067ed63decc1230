package code

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dop251/goja"
)

// A speculative call runs a prefix of a script, which may end anywhere. To make only calls that the whole script
// will make, the prefix is cut only where no text that follows can change the statements before the cut:
//   - after a semicolon, unless an `else` or the `while` of a `do` may follow;
//   - before a word that starts a statement, once enough of the word is there to tell;
//   - before the brace that closes the block.
//
// Cuts are made at the top level, in the function that a script may consist of, and in try blocks
// there, since those run once and from their start. A wrong cut costs at most a wasted read.
//
// The function cuts scans the prefix and lists these places, and compilePrefix compiles the latest that parses.

// maxAttempts bounds how many cut-off points of one unfinished script are tried with the compiler. More than one is
// rarely needed.
const maxAttempts = 3

// A cut is a place at which an unfinished script can be ended: the length of its finished part, and the text that
// closes the blocks still open there.
type cut struct {
	at      int
	closing string
}

func (c cut) of(prefix string) string { return prefix[:c.at] + c.closing }

// compilePrefix compiles the finished statements of prefix, or returns nil if they can call no tool.
func compilePrefix(ctx context.Context, prefix string) *goja.Program {
	all := cuts(prefix)
	for _, c := range slices.Backward(all[max(0, len(all)-maxAttempts):]) {
		if ctx.Err() != nil || !strings.Contains(prefix[:c.at], "tools") {
			break
		}
		if program, err := compile(c.of(prefix)); err == nil {
			return program
		}
	}
	return nil
}

// A block is an open block of the script between whose statements a prefix may be cut.
type block struct {
	depth   int // depth is the number of brackets around the block's statements.
	closing string
	first   int  // first is the index of the current statement's first token.
	mayGoOn bool // mayGoOn says that the current statement has an `if` or a `do`, so `else` or `while` may follow.
}

// cuts returns the places where prefix may be cut, in order.
func cuts(prefix string) []cut {
	var found []cut
	ts, blocks := scan(prefix), []block{{}}
	for i, t := range ts {
		b := &blocks[len(blocks)-1]
		finish := func(last int) {
			if last >= b.first {
				found = append(found, cut{ts[last].end(), b.closing})
				b.first, b.mayGoOn = last+1, false
			}
		}
		if t.depth < b.depth {
			finish(i - 1)
			blocks = blocks[:len(blocks)-1]
			continue
		}
		if t.depth == b.depth {
			if i > b.first && startsStatement(ts, i, t.end() == len(prefix)) {
				finish(i - 1)
			}
			if t.text == ";" && !b.mayGoOn {
				finish(i)
			}
			b.mayGoOn = b.mayGoOn || t.text == "if" || t.text == "do"
		}
		if t.text == "{" {
			if closing, ok := opens(ts[b.first:i], t.depth-b.depth, len(blocks) == 1); ok && len(blocks) < maxBlocks {
				blocks = append(blocks, block{depth: t.depth + 1, closing: closing + b.closing, first: i + 1})
			}
		}
	}
	return found
}

const (
	maxBlocks = 16
	maxHead   = 64 // maxHead is the most tokens that may come before a function's body.
)

// infixWords are the keywords that continue the statement before them, and never start one.
var infixWords = []string{"as", "catch", "else", "extends", "finally", "implements", "in", "instanceof", "satisfies"}

// startsStatement reports whether token i surely starts a new statement. If partial is set, the token ends the
// prefix, and may yet grow into another word.
func startsStatement(ts tokens, i int, partial bool) bool {
	t, before := ts[i], ts[i-1]
	if t.kind != word {
		return before.text == ";" && t.text != "/"
	}
	goesOn := func(w string) bool { return w == t.text || partial && strings.HasPrefix(w, t.text) }
	if slices.ContainsFunc(infixWords, goesOn) || goesOn("while") && inDo(ts, i) {
		return false
	}
	return before.text == ";" || before.text == "}" || t.newline && before.operand
}

// inDo reports whether a `do` before token i, in the same block, still lacks its `while`.
func inDo(ts tokens, i int) bool {
	for _, t := range slices.Backward(ts[:i]) {
		if t.depth < ts[i].depth || t.depth == ts[i].depth && (t.text == "do" || t.text == "while") {
			return t.text == "do"
		}
	}
	return false
}

var functionHead = sync.OnceValue(func() *regexp.Regexp {
	const signature = `\( (.* )?\) (: .*[\w>\]}] )?`
	return regexp.MustCompile(`^(export |default |return |await )*(\( )?(async )?` +
		`(function (\S+ )?` + signature + `|(` + signature + `|\w+ )=> )$`)
})

// opens reports whether a brace opens a try block or a script's one function, inside which a prefix may be cut,
// and returns the text that closes it. head is the statement's tokens before the brace, and parentheses is how
// many parentheses they leave open.
func opens(head tokens, parentheses int, topLevel bool) (closing string, ok bool) {
	if len(head) == 1 && head[0].text == "try" {
		return "\n} finally {}", true
	}
	if !topLevel || parentheses > 1 || len(head) > maxHead {
		return "", false
	}
	var text strings.Builder
	for _, t := range head {
		text.WriteString(t.text + " ")
	}
	if !functionHead().MatchString(text.String()) {
		return "", false
	}
	if parentheses == 1 {
		return "\n})()", true
	}
	return "\n}", true
}
