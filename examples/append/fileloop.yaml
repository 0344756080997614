# The sender overwrites orders.csv every day, and each version is one more delivery.
# Run, copy later/orders.csv over inbox/orders.csv, and run again. _version tells the days apart.
pipelines:
  orders:
    source:
      url: inbox
      on_change: append
