const counter = document.getElementById("counter");
let count = 0;

counter?.addEventListener("click", () => {
  count += 1;
  counter.textContent = `Count is ${count}`;
});
