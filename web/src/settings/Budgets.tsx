// What the user has spent, and the budgets at which a task stops.
import { useSpending } from "../api/queries";
import { amount } from "../format";
import { Section } from "../ui/Section";
import { Loaded } from "../ui/States";

const budget = (money?: number | null) => (typeof money === "number" ? amount(money) : "No limit");

export function Budgets() {
  return (
    <Section title="Spending" description="A task that reaches a budget stops, and keeps its edits.">
      <Loaded query={useSpending()}>
        {({ spent, monthly_budget, task_budget }) => (
          <dl className="card grid gap-4 p-5 sm:grid-cols-3">
            {[
              ["You spent this month", amount(spent)],
              ["Budget for your month", budget(monthly_budget)],
              ["Budget for one task", budget(task_budget)],
            ].map(([name, value]) => (
              <div key={name}>
                <dt className="text-xs text-faint">{name}</dt>
                <dd className="text-base font-medium tabular-nums">{value}</dd>
              </div>
            ))}
          </dl>
        )}
      </Loaded>
      <p className="text-xs text-faint">
        Amounts are in the currency of the model's prices. Whoever runs this Redstone sets the budgets.
      </p>
    </Section>
  );
}
