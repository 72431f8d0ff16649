-- Spends its time in a C library function, called from Haskell.
module Main (main, call'libc) where

import Foreign
import Foreign.C

foreign import ccall unsafe "strfry" strfry :: CString -> IO CString

call'libc :: Int -> CString -> IO ()
call'libc 0 _ = return ()
call'libc n text = strfry text >> call'libc (n - 1) text
{-# NOINLINE call'libc #-}

main :: IO ()
main = allocaBytes 100001 $ \text -> do
  fillBytes text 97 100000
  pokeByteOff text 100000 (0 :: CChar)
  call'libc 400 text
