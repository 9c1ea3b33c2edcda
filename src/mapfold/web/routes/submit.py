"""Starting a job."""

from fastapi import APIRouter, Request, Response

from mapfold.engines.base import ENGINES
from mapfold.history.reader import open_history
from mapfold.jobs.loading import shipped_jobs
from mapfold.model.errors import UsageError
from mapfold.web import forms, launching
from mapfold.web.forms import Form
from mapfold.web.pages import TheRoots, go_to, render
from mapfold.web.probe import Description

router = APIRouter(prefix="/submit")


@router.get("")
def ask(
    request: Request, roots: TheRoots, job: str = "", input: str = "", again: int | None = None
) -> Response:
    form = Form(job=job, inputs=input)
    if again is not None:
        with open_history() as history:
            form = forms.form_for(history.run(again), roots)
    shipped, own = list(shipped_jobs()), forms.job_files(roots)
    if form.job and form.job not in shipped + own:
        own.insert(0, form.job)
    choices = {"shipped": shipped, "own": own, "engines": ENGINES, "controls": forms.controls()}
    return render(request, "submit.html", 200, form=form, again=again, job=Description(), **choices)


@router.post("/fields")
def fields(request: Request, form: Form, roots: TheRoots) -> Response:
    """A piece of the form: the fields of the chosen job. It is a POST, since it runs code."""
    try:
        job = launching.describe(form, roots)
    except (UsageError, OSError) as error:
        job = Description(trouble=str(error))
    return render(request, "job_fields.html", form=form, job=job)


@router.post("/explain")
def explain(form: Form, roots: TheRoots) -> dict[str, str]:
    return {"text": launching.explain(form, roots)}


@router.post("")
def submit(form: Form, roots: TheRoots) -> dict[str, str]:
    return go_to(f"jobs/{launching.launch(form, roots)}")
