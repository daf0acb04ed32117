// What the first screen makes of a prompt: the project's name, and the text after an idea is pressed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { IDEAS, withIdea } from "../../web/src/home/ideas.ts";
import { nameFor } from "../../web/src/home/naming.ts";
import { forAll } from "./seeded.mjs";

const NAMES = {
  "Build me a to do list for my family": "To do list",
  "Hi, please build a recipe book": "Recipe book",
  "To do list": "To do list",
  "I want to build a to-do app that syncs": "To-do app",
  "Hello! I’d like you to make us a sign in page.": "Sign in page",
  "I run a bakery. Can you build an order form with a calendar?": "Order form",
  "A recipe book. Make it green.": "Recipe book",
  "Purchase requests for our team, with approvals and a budget.": "Purchase requests",
  "Design portfolio with three pages": "Design portfolio",
  "Design a portfolio": "Portfolio",
  "Make-up shop": "Make-up shop",
  "Hello world page": "Hello world page",
  "Hiking log": "Hiking log",
  "an app for tracking my expenses, by month": "App for tracking my expenses",
  "A Markdown to PDF converter": "Markdown to PDF converter",
  "Create a Next.js blog": "Next.js blog",
  "iPhone price list": "iPhone price list",
  'Build a shop called "Mia\'s Flowers" with a basket': "Mia's Flowers",
  "A quiz named Brain Teaser for children": "Brain Teaser",
  "Ein Rezeptbuch, bitte": "Ein Rezeptbuch",
  "家計簿アプリ、グラフ付き": "家計簿アプリ",
  "Hi, please": "New app",
  "🎉 !!!": "New app",
};

test("a_project_is_named_after_the_thing_that_was_asked_for", () => {
  for (const [prompt, name] of Object.entries(NAMES)) assert.equal(nameFor(prompt), name, prompt);
  for (const [label, idea] of Object.entries(IDEAS)) assert.equal(nameFor(idea), label);
});

test("no_greeting_or_way_of_asking_changes_the_name", () =>
  forAll((pick) => {
    const thing = pick(["To do list", "Recipe book", "Check in desk", "Design gallery", "Café menu", "3D viewer"]);
    const prompt = [
      pick(["", "Hi, ", "hello! ", "Hey there,\n", "Good morning. ", "OK so ", "  "]),
      pick(["", "please ", "Can you ", "could you please ", "I want you to ", "we’d like to ", "Let's ", "help me "]),
      pick(["build ", "Make me ", "create ", "set up ", "design us "]),
      pick(["a ", "the ", "our "]),
      thing,
      pick(["", ".", " for my family", " with tags", ", thanks!", " please", "\n- search\n- tags", ". Make it blue."]),
    ].join("");
    assert.equal(nameFor(prompt), thing, JSON.stringify(prompt));
  }));

test("any_prompt_gives_a_name_that_the_server_takes", () =>
  forAll((pick) => {
    const parts = [
      "a ",
      "build ",
      "to ",
      "-",
      ".",
      "\n",
      "\u0000",
      "\u202e",
      "𝒜",
      "é",
      "x".repeat(50),
      " called ",
      '"',
      " ",
    ];
    const name = nameFor(Array.from({ length: pick(14) }, () => pick(parts)).join(""));
    assert.match(name, /^[\p{L}\p{N}][^\p{C}]{0,39}$/u);
    assert.equal(name, name.trim());
  }));

test("an_idea_never_takes_away_what_was_typed", () =>
  forAll((pick) => {
    const typed = Array.from({ length: pick(4) }, () =>
      pick(["mine", "\nmore", `${IDEAS["Kanban board"]} In red.`]),
    ).join("");
    const ideas = Array.from({ length: 1 + pick(3) }, () => pick(Object.values(IDEAS)));
    assert.equal(ideas.reduce(withIdea, typed), [typed, ideas.at(-1)].filter(Boolean).join("\n"));
  }));
