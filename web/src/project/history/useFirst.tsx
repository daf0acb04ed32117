// A long list, drawn a part at a time.
import { useState } from "react";
import { Button } from "../../ui/Button";

/** `more` is the button that lengthens `shown`, while there is a rest. */
export function useFirst<T>(all: T[], step: number, noun: string) {
  const [length, setLength] = useState(step);
  const more = all.length > length && (
    <Button isSmall className="m-2 self-center font-sans" onClick={() => setLength(length + step)}>
      Show more {noun} ({(all.length - length).toLocaleString("en")} left)
    </Button>
  );
  return { shown: all.slice(0, length), more };
}
