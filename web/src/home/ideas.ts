// Prompts to start from, for someone who does not know what to ask for.

export const IDEAS = {
  "Habit tracker": "A habit tracker with a weekly grid, streaks and a progress ring.",
  "Kanban board": "A kanban board with three columns, cards that I can drag between them, labels and due dates.",
  "Sales dashboard":
    "A sales dashboard with key figures, a monthly revenue chart and a sortable table of sample orders.",
  "Landing page": "A landing page for a neighbourhood bakery, with a menu, opening hours and a contact form.",
};

/** What was typed stays. Only another idea, if it is still as it was offered, makes way. */
export function withIdea(typed: string, idea: string): string {
  const own = typed.split("\n").filter((line) => !Object.values(IDEAS).includes(line));
  return [own.join("\n").trimEnd(), idea].filter(Boolean).join("\n");
}
