# time target_qps actual_qps responses_per_sec failures_per_sec avg_latency connections conn_avg_latency
  0.250    12.50    12.00    10.00     2.00 0.000329     0.00 0.000000
  0.750    37.50    36.00    26.00    10.00 0.000111     0.00 0.000000
  1.250    62.50    64.00    48.00    16.00 0.001117     0.00 0.000000
