-- The public Lua interface. The other modules are private.
return { fix_all = require('pallas_ls.fix').apply }
