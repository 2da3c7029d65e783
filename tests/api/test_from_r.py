import subprocess

from tests.deployments import environment
from tests.documents import code_blocks
from tests.programs import require, unavailable

HAS_HTTR2 = 'if (!requireNamespace("httr2")) quit(status = 77)'
SHARE_NAMED_RIGHT = "cat(mean(named$Species == named$cluster_name))"


def test_the_page_for_r_users(deployment, new_org, tmp_path):
    script = tmp_path / "page.R"
    blocks = code_blocks("docs/r.md", language="r")
    script.write_text("\n".join([HAS_HTTR2, *blocks, SHARE_NAMED_RIGHT]))
    keys = {"SOURCE_KEY": new_org().key, "TARGET_KEY": new_org().key}
    env = environment() | keys | {"CENTROSHARE_URL": deployment.url}
    run = subprocess.run([require("Rscript"), script], env=env, capture_output=True, text=True)
    if run.returncode == 77:
        unavailable("R has no httr2: see docs/development.md")
    assert run.returncode == 0, run.stderr
    assert float(run.stdout.split()[-1]) > 0.8
