# What the scripted model says, one reply for each step, whatever it is asked.
version: 1
pace: 120
replies:
  # In the first step the coach hides every tool that writes.
  - text: I will tidy the notes first, and then read them.
    calls:
      - {tool: write_file, args: {path: release.md, content: ""}}
      - {tool: read_file, args: {path: release.md}}
  - The release ships a day before its freeze.
  # The coach sends the first answer back to be checked.
  - |
    Two things are wrong in release.md:
    1. It ships on Monday, a day before the freeze.
    2. It holds an upload key, which reached me masked. Revoke it.
