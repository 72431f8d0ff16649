-- Fills a map on each capability, so that there are many collections. +RTS -t counts them.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.List (foldl')
import qualified Data.Map.Strict as Map

main :: IO ()
main = do
  capabilities <- getNumCapabilities
  results <- forM [1 .. capabilities] $ \seed -> do
    result <- newEmptyMVar
    _ <- forkOn seed $ evaluate (Map.size (fill seed)) >>= putMVar result
    return result
  mapM takeMVar results >>= print
  where
    fill seed = foldl' (\m i -> Map.insert (i * seed `mod` 5003) i m) Map.empty [1 .. 300000 :: Int]
