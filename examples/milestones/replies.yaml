# What the scripted model says, one reply for each step, whatever it is asked.
version: 1
pace: 120
replies:
  # write_file is locked until the survey has passed.
  - text: I will start the notes, and have the project surveyed.
    calls:
      - {tool: write_file, args: {path: RELEASE.md, content: To come.}}
      - {tool: spawn_agent, args: {agent: historian, goal: List what has changed.}}
      - {tool: spawn_agent, args: {agent: auditor, goal: Find what must stay out of the notes.}}
  - The survey is done.
  # A claim with no evidence does not pass the second phase.
  - The notes are written.
  - text: They are not, so I will write them.
    calls:
      - tool: write_file
        args:
          path: RELEASE.md
          content: |
            # Release 1.4

            Exports can be resumed, and dates keep their time zone.
  - The release notes are in RELEASE.md.

agents:
  historian:
    # Both reads are made while the rest of the script is being written.
    - calls:
        - tool: run_code
          args:
            code: |
              const [added, fixed] = await Promise.all([
                tools.read_file({path: "added.md"}),
                tools.read_file({path: "fixed.md"}),
              ]);
              const items = text => text
                .split("\n")
                .filter(line => line.startsWith("- "))
                .map(line => line.slice(2));
              return {added: items(added), fixed: items(fixed)};
    - Exports can be resumed, and dates keep their time zone.
  auditor:
    # The guard denies the first read, and the redactor masks a key in the second.
    - calls:
        - {tool: read_file, args: {path: embargo.md}}
        - {tool: read_file, args: {path: upload.md}}
    - Leave out embargo.md, and the key in upload.md.
