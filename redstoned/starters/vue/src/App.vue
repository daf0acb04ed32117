<script setup lang="ts">
import { ref } from "vue";

const steps = [
  { title: "Describe it", text: "Say what you want to build, in your own words." },
  { title: "Watch it change", text: "Each edit shows up here as soon as it is saved." },
  { title: "Take it with you", text: "It is an ordinary Vue project. Export it any time." },
];

const count = ref(0);
</script>

<template>
  <main class="grid min-h-screen place-items-center bg-stone-50 bg-radial-[at_50%_0%] from-rose-100 to-transparent to-60% px-6 py-16 text-stone-900 antialiased dark:bg-stone-950 dark:from-rose-950 dark:text-stone-50">
    <div class="w-full max-w-3xl text-center">
      <img src="/favicon.svg" alt="" class="mx-auto size-16 drop-shadow-xl" />
      <h1 class="mt-8 text-4xl font-semibold tracking-tight sm:text-6xl">Your app starts here</h1>
      <p class="mt-5 text-lg text-stone-600 dark:text-stone-400">
        Vue, TypeScript and Tailwind are ready. This page is <code class="text-base">src/App.vue</code>.
      </p>
      <button
        type="button"
        @click="count++"
        class="mt-9 rounded-full bg-rose-600 px-7 py-3 font-medium text-white tabular-nums shadow-lg shadow-rose-600/25 outline-offset-2 transition hover:bg-rose-700 active:scale-95"
      >
        Count is {{ count }}
      </button>
      <ol class="mt-16 grid gap-4 text-left sm:grid-cols-3">
        <li v-for="(step, index) in steps" :key="step.title" class="rounded-2xl bg-white p-6 shadow-xs ring-1 ring-stone-900/5 dark:bg-white/5 dark:ring-white/10">
          <span class="font-mono text-sm text-rose-600 dark:text-rose-400">0{{ index + 1 }}</span>
          <h2 class="mt-2 font-semibold">{{ step.title }}</h2>
          <p class="mt-1 text-sm/6 text-stone-600 dark:text-stone-400">{{ step.text }}</p>
        </li>
      </ol>
    </div>
  </main>
</template>
