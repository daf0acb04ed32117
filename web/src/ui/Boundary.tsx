// Keeps a failure to draw, or to fetch a part of the console, from leaving a blank page.
import { Component, type ReactNode } from "react";
import { Problem } from "./States";

export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    const { error } = this.state;
    return error ? <Problem error={error} retry={() => location.reload()} /> : this.props.children;
  }
}
