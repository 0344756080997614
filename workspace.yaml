load_from:
  - python_module:
      module_name: fileloop_assets.definitions
      location_name: fileloop
