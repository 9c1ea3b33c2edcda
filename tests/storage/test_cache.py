"""`--cache` over files on remote storage."""


def test_only_new_and_replaced_files_are_mapped(folder, cli):
    def run(reused):
        done = cli("run", "wordcount", folder.url, "--cache", "cache")
        assert f"reused {reused} file(s)" in done.stderr
        return done.stdout

    for name in "abc":
        (folder / name).write(f"{name} all\n".encode())
    run("0 of 3")
    (folder / "b").write(b"x all\n")
    (folder / "c").delete()
    (folder / "d").write(b"d all\n")
    assert run("1 of 3") == "a\t1\nall\t3\nd\t1\nx\t1\n"
