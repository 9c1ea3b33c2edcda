"""Starting a job."""

from fastapi import APIRouter, Request, Response

from mapfold.engines.base import ENGINES
from mapfold.history.reader import open_history
from mapfold.jobs.loading import shipped_jobs
from mapfold.model.settings import OPTIONS
from mapfold.web import launching
from mapfold.web.launching import Form
from mapfold.web.pages import TheRoots, go_to, render

router = APIRouter(prefix="/submit")


@router.get("")
def ask(
    request: Request, roots: TheRoots, job: str = "", input: str = "", again: int | None = None
) -> Response:
    form = Form(job=job, inputs=input)
    if again is not None:
        with open_history() as history:
            form = launching.form_for(history.run(again), roots)
    shipped, own = list(shipped_jobs()), launching.job_files(roots)
    if form.job and form.job not in shipped + own:
        own.insert(0, form.job)
    options = [option for name, option in OPTIONS.items() if name not in ("on", "overwrite")]
    choices = {"shipped": shipped, "own": own, "engines": ENGINES, "options": options}
    return render(request, "submit.html", 200, form=form, again=again, **choices)


@router.post("")
def submit(form: Form, roots: TheRoots) -> dict[str, str]:
    return go_to(f"jobs/{launching.launch(form, roots)}")
