// Keeps a failure to draw, or to fetch a part of the console, from leaving a blank page.
import { Component, type ReactNode } from "react";
import { Problem } from "./States";

/** The cause is in the browser's own log, where React has put it. */
const FAILURE = new Error("This part of the page could not be shown. Your unsent prompts and unsaved edits are kept.");

export class Boundary extends Component<{ children: ReactNode }, { hasFailed: boolean }> {
  state = { hasFailed: false };

  static getDerivedStateFromError() {
    return { hasFailed: true };
  }

  render() {
    return this.state.hasFailed ? <Problem error={FAILURE} retry={() => location.reload()} /> : this.props.children;
  }
}
