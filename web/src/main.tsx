// Starts the console.
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { cache } from "./api/queries";
import { App } from "./App";
import { catchUpByItself } from "./catchUp";
import { warnOfUnsavedFiles } from "./drafts";
import "./styles.css";
import { restoreTheme } from "./theme";
import { Boundary } from "./ui/Boundary";
import { ignoreRepeats } from "./ui/repeats";

restoreTheme();
ignoreRepeats();
catchUpByItself();
warnOfUnsavedFiles();
createRoot(document.getElementById("root") ?? document.body).render(
  <QueryClientProvider client={cache}>
    <Boundary>
      <App />
    </Boundary>
  </QueryClientProvider>,
);
