import { createRoot } from "react-dom/client";
import "./styles.css";

const root = document.getElementById("root");
if (root) createRoot(root).render(<h1 className="p-8 text-2xl">Redstone</h1>);
