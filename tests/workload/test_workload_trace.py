"""A trace gives advice only on the idle timeouts that it is long enough to show."""

import pytest

from adtls_analysis.model import Result, Study
from adtls_analysis.studies import connection_reuse
from adtls_bench import traces


@pytest.mark.parametrize(("seconds", "advises"), [(3, False), (40, False), (900, True)])
def test_a_short_trace_gives_no_advice(tmp_path, seconds, advises):
    log = tmp_path / "log.csv"
    log.write_text("time,client,domain\n" + "".join(f"{t},::1,a.lan\n" for t in range(seconds)))
    trace = traces.replay(traces.captured(log), [5, 20, 30, 60])
    study = Study(name="connection-reuse", size="tiny", trace=trace)
    result = Result.model_construct(study=study, cases=[], samples=[], servers={})
    assert ("tcp-idle-timeout" in connection_reuse.account(result).advice) == advises
