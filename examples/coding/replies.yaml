# What the scripted model says, one reply for each step, whatever it is asked.
version: 1
replies:
  - text: I will start from a fresh copy.
    calls:
      - {tool: list_commands}
      - {tool: run_command, args: {name: reset}}
  # The milestone runs the tests itself, so this claim passes nothing.
  - The code looks right to me.
  - text: It is not, so I will see what fails.
    calls:
      - {tool: run_command, args: {name: test}}
      - {tool: read_file, args: {path: leap.go}}
  - text: Every fourth century is a leap year after all.
    calls:
      - tool: edit_file
        args: {path: leap.go, old_text: "year%100 != 0", new_text: "(year%100 != 0 || year%400 == 0)"}
  - calls:
      - {tool: run_command, args: {name: test}}
  - IsLeap missed the years that 400 divides. The tests pass now.
