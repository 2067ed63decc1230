#!/bin/sh
# The tour that `make demo` gives. Each step checks its exit code and its output, so the tour is a
# test too. To add a part, write a function and name it at the end of this file.
set -eu
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
PATH=$(dirname "$PWD")/bin:$PATH
export FROCKHOST_STATE="$scratch/state" FROCKHOST_SANDBOX=required

part() { printf '\n== %s\n' "$1"; }
fail() { printf '\nThe demo failed: %s\n' "$1" >&2; exit 1; }

# run CODE COMMAND... shows a command and its output, and fails unless it exits with CODE.
run() {
	expected=$1
	shift
	printf '\n$'
	for word; do
		case $word in
		*[!A-Za-z0-9_./=-]*) printf " '%s'" "$word" ;;
		*) printf ' %s' "$word" ;;
		esac
	done
	echo
	{ "$@" 2>&1 </dev/null && echo 0 >"$scratch/code" || echo $? >"$scratch/code"; } | tee "$scratch/output"
	[ -z "$(tail -c 1 "$scratch/output")" ] || echo
	code=$(cat "$scratch/code")
	[ "$code" = "$expected" ] || fail "the exit code is $code, not $expected"
}

# shows and hides check the output of the last command.
shows() { grep -qF -- "$1" "$scratch/output" || fail "the output lacks $1"; }
hides() { ! grep -qF -- "$1" "$scratch/output" || fail "the output holds $1"; }

find_sandbox() {
	missing=$(frockhost doctor 2>&1 | grep '^FAIL sandbox' || true)
	[ -n "$missing" ] || return 0
	part "This system cannot confine plugins"
	printf '%s\n' "$missing" "The demo goes on with FROCKHOST_SANDBOX=best-effort, and runs only this checkout's plugins."
	FROCKHOST_SANDBOX=best-effort
}

lock_and_verify() {
	part "Pin the plugins of examples/frockhost.yaml, then verify them as CI would"
	rm -f frockhost.lock # Without its lock file, `lock` has something to report on every run.
	run 0 frockhost lock
	shows count_words
	run 0 frockhost verify
	shows redactor
}

allowed_call() {
	part "A call that is allowed"
	run 0 frockhost call count_words '{"text": "to be or not to be", "top": 1}'
	shows '"words":6'
}

denied_call() {
	part "A call that the guard plugin denies"
	run 1 frockhost call count_words '{"text": "This memo is CONFIDENTIAL."}'
	shows governance_denied
	shows "confidential text stays out of tools"
}

redacted_call() {
	part "A result in which the redactor plugin masks a key"
	key=AKIAIOSFODNN7EXAMPLE # This key is the example in AWS's documentation.
	run 0 frockhost call count_words "{\"text\": \"key $key\", \"top\": 2}"
	shows "[REDACTED]"
	hides "$key"
}

refused_file() {
	part "A plugin opens a file that it was not granted"
	if [ -n "$missing" ]; then
		echo "Skipped: with no sandbox here, nothing would refuse it."
		return
	fi
	echo "Dear diary" >"$scratch/diary.txt"
	arguments="{\"path\": \"$scratch/diary.txt\"}"
	run 1 frockhost -f demo/frockhost.yaml call --dev peek "$arguments"
	shows "permission denied"
	hides "Dear diary"

	part "Without the sandbox, the same plugin reads it"
	run 0 frockhost -f demo/frockhost.yaml --no-sandbox call --dev peek "$arguments"
	shows "Dear diary"
}

scripted_run() {
	part "An agent's run, with a scripted model. The coach plugin's hooks steer each step"
	run 0 frockhost -f agent/frockhost.yaml lock
	run 0 frockhost -f agent/frockhost.yaml run /review
	shows "a scripted model"
	for event in agent/pre-step system-prompt/assemble agent/tool-exposure agent/step-continuation; do
		shows "hook coach $event: replaced"
	done
	shows "a hook has hidden it"
	shows "[REDACTED]"
	hides AKIAIOSFODNN7EXAMPLE
	shows "completed in 3 steps"

	part "Its log shows what the hooks made of the prompt, and holds no key"
	run 0 frockhost -f agent/frockhost.yaml log last
	shows "step 1: Review the notes"
	shows "step 3: Check your answer"
	hides AKIAIOSFODNN7EXAMPLE
}

speculation() {
	part "A script's reads are made while the scripted model is still writing it"
	run 0 frockhost -f speculate/frockhost.yaml lock
	run 0 frockhost -f speculate/frockhost.yaml run "How long is each note?"
	shows "speculate list_files"
	shows "speculate read_file"
	shows "speculation hit"
	shows "completed in 2 steps"
}

milestones() {
	part "Two sub-agents survey a project, and only then may the agent write to it"
	run 0 frockhost -f milestones/frockhost.yaml lock
	run 0 frockhost -f milestones/frockhost.yaml run "Write the release notes"
	rm milestones/project/RELEASE.md
	shows "locked until the phase survey has passed"
	shows "[historian "
	shows "speculation hit"
	shows "denied by guard"
	shows "[REDACTED]"
	hides AKIAIOSFODNN7EXAMPLE
	shows "no call of these tools has succeeded in this phase"
	shows "completed in 5 steps"
}

find_sandbox
lock_and_verify
allowed_call
denied_call
redacted_call
refused_file
scripted_run
speculation
milestones

part "Done. To make calls of your own:"
echo "bin/frockhost -f examples/frockhost.yaml call count_words '{\"text\": \"one two\"}'"
