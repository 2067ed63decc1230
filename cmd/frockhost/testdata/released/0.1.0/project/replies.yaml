version: 1
replies:
  - thinking: Someone should look first.
    calls: [{tool: spawn_agent, args: {agent: reader, goal: Find the menu.}}]
  - calls: [{tool: misbehave}]
  - pace: 200
    calls:
      - tool: run_code
        args:
          code: |
            const menu = await tools.recall({topic: "menu"});
            const words = menu.split(/\s+/).filter(word => word !== "");
            const longest = words.toSorted((a, b) => b.length - a.length)[0];
            const letters = words.reduce((sum, word) => sum + word.length, 0);
            return {count: words.length, longest, mean: letters / words.length};
  - calls: [{tool: recall, args: {topic: menu, times: "700"}}]
  - The draft is ready.
  - calls: [{tool: remember, args: {topic: draft, text: Dinner at eight.}}]
  - Now it is.
  - calls: [{tool: publish}]
  - calls: [{tool: greet}]
  - Published.
agents:
  reader:
    - calls: [{tool: recall, args: {topic: menu}}]
    - The menu is there.
