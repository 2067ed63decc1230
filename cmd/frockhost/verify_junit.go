package main

import (
	"encoding/xml"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
)

// junitFormat is the report as JUnit XML: a test case for each package and check,
// and one for the warnings.
type junitFormat struct{}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitDocument struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
	Output  string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// newJUnitDetail makes the element of a failure, error or skip. It escapes control characters, most of which XML
// cannot hold.
func newJUnitDetail(kind, message, body string) *junitDetail {
	return &junitDetail{Message: text.Line(message), Type: kind, Text: text.Block(body)}
}

func newJUnitCase(class, name string) junitCase {
	return junitCase{Class: "frockhost." + class, Name: text.Line(name)}
}

func (junitFormat) Print(out *cli.Stream, v verdict) {
	var cases []junitCase
	for _, p := range v.Packages {
		c := newJUnitCase("packages", packageName(p))
		c.Output = text.Line(unpinnedLine(p))
		if p.Skipped {
			c.Skipped = newJUnitDetail("", "it is a remote server", "")
		}
		if len(p.Failures) > 0 {
			// Many JUnit viewers show only a case's first failure, so one element holds all of the package's
			// failures.
			var blocks []string
			for _, f := range p.Failures {
				blocks = append(blocks, f.String())
			}
			c.Failure = newJUnitDetail(string(p.Failures[0].Phase), p.Failures[0].Message, strings.Join(blocks, "\n"))
		}
		cases = append(cases, c)
	}
	for _, check := range v.Checks {
		c := newJUnitCase("checks", checkName(check))
		if check.Skipped {
			c.Skipped = newJUnitDetail("", check.Message, "")
		} else if !check.OK {
			c.Failure = newJUnitDetail("check", check.Message, check.Message)
		}
		cases = append(cases, c)
	}
	cases = append(cases, warningsCase(v))
	printJUnitSuite(out, junitSuite{Name: text.Line(v.File), Cases: cases, Output: text.Line(sandboxLine(v.Sandbox))})
}

func warningsCase(v verdict) junitCase {
	var blocks []string
	for _, w := range v.Warnings {
		blocks = append(blocks, w.String())
	}
	c, body := newJUnitCase("composition", "warnings"), strings.Join(blocks, "\n")
	if v.Strict && len(blocks) > 0 {
		c.Failure = newJUnitDetail("warning", warningText(v.Warnings[0]), body)
	} else {
		c.Output = text.Block(body)
	}
	return c
}

func (junitFormat) Invalid(out *cli.Stream, err *composition.Error) {
	first := err.Faults[0]
	c := newJUnitCase("composition", "valid")
	c.Error = newJUnitDetail("composition", first.String(), err.Error())
	printJUnitSuite(out, junitSuite{Name: text.Line(first.Position.File), Cases: []junitCase{c}})
}

func printJUnitSuite(out *cli.Stream, s junitSuite) {
	s.Tests = len(s.Cases)
	for _, c := range s.Cases {
		switch {
		case c.Failure != nil:
			s.Failures++
		case c.Error != nil:
			s.Errors++
		case c.Skipped != nil:
			s.Skipped++
		}
	}
	data, err := xml.MarshalIndent(junitDocument{junitCounts: s.junitCounts, Suite: s}, "", "  ")
	if err != nil {
		panic(err) // Only a mistake in this file's XML types can make encoding fail.
	}
	// A CI runner obeys commands that it finds in a job's output. Most must start a line, which a package's text
	// cannot do, since the XML encoder escapes line breaks. "##[" and "##vso[" work anywhere in a line, so they
	// are escaped here.
	markers := strings.NewReplacer("##[", "#&#35;[", "##vso[", "#&#35;vso[")
	out.Exact(xml.Header + markers.Replace(string(data)) + "\n")
}
