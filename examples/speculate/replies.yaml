version: 1
pace: 60
replies:
  - calls:
      - tool: run_code
        args:
          code: |
            const names = (await tools.list_files({})).trim().split("\n");
            const texts = await Promise.all(names.map(path => tools.read_file({path})));
            const count = (text, separator) => text.split(separator).filter(Boolean).length;
            const sizes = {};
            for (const [i, name] of names.entries()) {
              sizes[name] = {
                lines: count(texts[i], "\n"),
                words: count(texts[i], /\s+/),
                paragraphs: count(texts[i], "\n\n"),
              };
            }
            return sizes;
  - The result of the script has each note's length.
