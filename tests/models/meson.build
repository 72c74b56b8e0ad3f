spin = find_program('spin', required: false)
if spin.found()
  foreach model : ['atomicity', 'card_lock', 'lock', 'permit', 'request']
    test('model-' + model, find_program('check.sh'), args: files(model + '.pml'),
      suite: 'unit', timeout: 300)
  endforeach
endif
