# Loaded files move to inbox/archive, and failed ones to inbox/rejected with a note of the reason.
# Tuesday has a stray comma. A run moves the files in inbox/, so try this on a copy.
pipelines:
  sales:
    source:
      url: inbox
      after_load: archive
      on_change: replace            # a name that comes back is a correction
      quarantine_dir: rejected
