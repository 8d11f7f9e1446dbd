"""Write the tables that stand between `<!-- name -->` and `<!-- end -->`, from the code and the benchmarks' results.

python docs/generate.py
"""

import re

from benchmark_rows import ROOT
from method_tables import components, own_settings, shared_settings
from paper_tables import paper_table, papers_tally, plan
from reference import commands, python
from score_tables import depth, depth_papers, diagnosis, fit, fit_coverage, headline_fit, links, scores, tgcl_weight
from speed_tables import accelerate, headline_speed, predict, products, reading, scale, speed, start_up, workers

TABLES = {
    "commands": commands,
    "python": python,
    "components": components,
    "own-settings": own_settings,
    "shared-settings": shared_settings,
    "scores": scores,
    "tgcl-weight": tgcl_weight,
    "depth": depth,
    "depth-papers": depth_papers,
    "speed": speed,
    "headline-speed": headline_speed,
    "products": products,
    "start-up": start_up,
    "workers": workers,
    "accelerate": accelerate,
    "predict": predict,
    "scale": scale,
    "reading": reading,
    "diagnosis": diagnosis,
    "fit": fit,
    "links": links,
    "fit-coverage": fit_coverage,
    "headline-fit": headline_fit,
    "papers-tally": papers_tally,
    "paper-table": paper_table,
    "plan": plan,
}


def regenerated(text):
    def fill(match):
        name, *words = match[1].split()
        return f"<!-- {match[1]} -->\n{TABLES[name](*words)}\n<!-- end -->"

    return re.sub(r"<!-- ([^>]+) -->\n.*?<!-- end -->", fill, text, flags=re.S)


if __name__ == "__main__":
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
